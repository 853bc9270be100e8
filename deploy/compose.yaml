# Three nodes, on ports 6379 to 6381 of this machine's loopback, with status pages on 9121 to 9123.
#
#   export PASSWORD=$(openssl rand -hex 16) ADMIN_PASSWORD=$(openssl rand -hex 16) CLUSTER_SECRET=$(openssl rand -hex 32)
#   docker compose -f deploy/compose.yaml up --build --wait
name: sluice

x-settings: &settings
  SLUICE_SEED_ADDRS: node1:9720 node2:9720 node3:9720
  SLUICE_BIND: 0.0.0.0
  SLUICE_CLUSTER_BIND: 0.0.0.0
  SLUICE_HTTP_ADDR: 0.0.0.0:9121
  SLUICE_DISK_DIR: /data
  SLUICE_PASSWORD_FILE: /run/secrets/password
  SLUICE_ADMIN_PASSWORD_FILE: /run/secrets/admin-password
  SLUICE_CLUSTER_SECRET_FILE: /run/secrets/cluster-secret
  # For a cluster that tests may empty, as the user admin:
  # SLUICE_ALLOW_FLUSH: "true"

x-node: &node
  build: ..
  image: sluice
  pull_policy: never
  restart: unless-stopped
  secrets: [password, admin-password, cluster-secret]
  healthcheck:
    test: [CMD, /sluice, node, probe]
    interval: 5s
    start_period: 5m

services:
  node1:
    <<: *node
    environment: { <<: *settings, SLUICE_ADDR: "node1:9720:node1" }
    ports: ["127.0.0.1:6379:6379", "127.0.0.1:9121:9121"]
    volumes: ["node1:/data"]
  node2:
    <<: *node
    environment: { <<: *settings, SLUICE_ADDR: "node2:9720:node2" }
    ports: ["127.0.0.1:6380:6379", "127.0.0.1:9122:9121"]
    volumes: ["node2:/data"]
  node3:
    <<: *node
    environment: { <<: *settings, SLUICE_ADDR: "node3:9720:node3" }
    ports: ["127.0.0.1:6381:6379", "127.0.0.1:9123:9121"]
    volumes: ["node3:/data"]

volumes: { node1: {}, node2: {}, node3: {} }

secrets:
  password: { environment: PASSWORD }
  admin-password: { environment: ADMIN_PASSWORD }
  cluster-secret: { environment: CLUSTER_SECRET }
