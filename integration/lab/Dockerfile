# A container that Vagrant can treat as a machine: systemd, sshd and its user.
FROM debian:bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends systemd systemd-sysv dbus openssh-server sudo iproute2 procps nftables redis-tools \
    && rm -rf /var/lib/apt/lists/*
# Vagrant's well-known first key, which it replaces on the first login.
ARG VAGRANT_KEY
RUN useradd --create-home --shell /bin/bash vagrant \
    && echo 'vagrant ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/vagrant \
    && install -d -m 700 -o vagrant -g vagrant /home/vagrant/.ssh \
    && echo "$VAGRANT_KEY" >/home/vagrant/.ssh/authorized_keys \
    && chown vagrant: /home/vagrant/.ssh/authorized_keys
STOPSIGNAL SIGRTMIN+3
CMD ["/sbin/init"]
