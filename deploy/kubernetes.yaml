# Three nodes with disks, which clients reach at sluice:6379. Build the Dockerfile, name your image below, and:
#
#   kubectl create secret generic sluice --from-literal=password=$(openssl rand -hex 16) \
#     --from-literal=admin-password=$(openssl rand -hex 16) --from-literal=cluster-secret=$(openssl rand -hex 32)
#   kubectl apply -f deploy/kubernetes.yaml
apiVersion: v1
kind: Service
metadata: { name: sluice-peers }
spec:
  clusterIP: None
  publishNotReadyAddresses: true # a node is ready only after it has reached its peers
  selector: { app: sluice }
  ports: [{ name: cluster, port: 9720 }, { name: http, port: 9121 }]
---
apiVersion: v1
kind: Service
metadata: { name: sluice }
spec:
  sessionAffinity: ClientIP # so that a client reads its own writes
  selector: { app: sluice }
  ports: [{ name: redis, port: 6379 }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: sluice }
spec:
  maxUnavailable: 1
  selector: { matchLabels: { app: sluice } }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: sluice }
spec:
  replicas: 3
  serviceName: sluice-peers
  podManagementPolicy: Parallel # the founders wait for each other
  selector: { matchLabels: { app: sluice } }
  template:
    metadata: { labels: { app: sluice } }
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch, seccompProfile: { type: RuntimeDefault } }
      topologySpreadConstraints:
        - { maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: { matchLabels: { app: sluice } } }
      containers:
        - name: sluice
          image: sluice:0.2.0
          env:
            - { name: POD, valueFrom: { fieldRef: { fieldPath: metadata.name } } }
            - { name: SLUICE_ADDR, value: "$(POD).sluice-peers:9720:$(POD)" }
            - { name: SLUICE_SEED_ADDRS, value: "sluice-0.sluice-peers:9720 sluice-1.sluice-peers:9720 sluice-2.sluice-peers:9720" }
            - { name: SLUICE_BIND, value: 0.0.0.0 }
            - { name: SLUICE_CLUSTER_BIND, value: 0.0.0.0 }
            - { name: SLUICE_HTTP_ADDR, value: "0.0.0.0:9121" }
            - { name: SLUICE_DISK_DIR, value: /data/sluice }
            - { name: SLUICE_PASSWORD_FILE, value: /run/secrets/password }
            - { name: SLUICE_ADMIN_PASSWORD_FILE, value: /run/secrets/admin-password }
            - { name: SLUICE_CLUSTER_SECRET_FILE, value: /run/secrets/cluster-secret }
          ports: [{ name: redis, containerPort: 6379 }, { name: cluster, containerPort: 9720 }, { name: http, containerPort: 9121 }]
          # These follow the settings above, so they need no change for TLS.
          livenessProbe: { exec: { command: [/sluice, node, probe, --live] }, timeoutSeconds: 5 }
          readinessProbe: { exec: { command: [/sluice, node, probe] }, timeoutSeconds: 5, periodSeconds: 2 }
          resources: { requests: { cpu: "1", memory: 3Gi }, limits: { memory: 3Gi } } # for the default --cache-size
          securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: scratch, mountPath: /tmp } # where `sluice restore` may rebuild the data
            - { name: secrets, mountPath: /run/secrets, readOnly: true }
      volumes: [{ name: scratch, emptyDir: {} }, { name: secrets, secret: { secretName: sluice } }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 20Gi } } }
