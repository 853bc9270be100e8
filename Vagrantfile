# A cluster to break by hand: see docs/reference/lab.md. The logic is in integration/lab,
# where `make lab-netns` runs it too.
require "fileutils"

lab = File.expand_path("integration/lab", __dir__)
stage = File.expand_path(".vagrant/stage", __dir__)

machines = IO.popen(["bash", File.join(lab, "nodes.sh")], &:readlines).map(&:split)
abort unless $?.success?

# Here and not in a trigger, which would run once for each machine, in parallel.
FileUtils.mkdir_p(stage)
system(File.join(lab, "stage.sh"), stage, exception: true) if (ARGV & %w[up provision reload]).any?

Vagrant.configure("2") do |config|
  config.vm.box = ENV.fetch("LAB_BOX", "debian/bookworm64")
  config.vm.synced_folder ".", "/vagrant", disabled: true

  %w[libvirt virtualbox].each do |name|
    config.vm.provider name do |vm|
      vm.cpus = 1
      vm.memory = 1024
    end
  end

  # Software emulation is slow, but needs nothing of the host.
  if ENV.fetch("LAB_EMULATE") { File.exist?("/dev/kvm") ? "no" : "yes" } == "yes"
    config.vm.boot_timeout = 900
    config.vm.provider "libvirt" do |vm|
      vm.driver = "qemu"
      vm.cpu_mode = "custom"
      vm.cpu_model = "qemu64"
    end
  end

  config.vm.provider "docker" do |docker, override|
    override.vm.box = nil
    docker.build_dir = lab
    docker.build_args = ["--build-arg", "VAGRANT_KEY=#{Vagrant.source_root.join("keys/vagrant.pub").read.strip}"]
    docker.has_ssh = true
    docker.create_args = %w[--privileged --tmpfs /run] # for systemd and nftables
  end

  machines.each do |name, cluster, address, seeds, site|
    config.vm.define name, primary: name == "node1" do |node|
      node.vm.hostname = name
      node.vm.network "private_network", ip: address
      node.vm.provision "file", source: "#{stage}/.", destination: "/tmp/sluice-stage"
      node.vm.provision "shell", inline: <<~SHELL
        set -e
        bash /tmp/sluice-stage/provision.sh #{name} #{cluster} #{address} #{seeds} #{site}
        rm -r /tmp/sluice-stage
        systemctl daemon-reload
        systemctl enable sluice
        systemctl restart sluice
      SHELL
    end
  end
end
