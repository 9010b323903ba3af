# A Ray cluster on Linux machines that you reach over SSH. Each needs rsync, and the same Python, 3.11 or later.
# Fill in the addresses and the user, then from the project's folder: ray up deploy/own-machines.yaml
cluster_name: cellswarm

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: ubuntu
  ssh_private_key: ~/.ssh/id_ed25519

file_mounts:
  ~/cellswarm-source: .
rsync_exclude: [.git, .venv]

setup_commands:
  - python3 -m venv ~/cellswarm-env
  - ~/cellswarm-env/bin/pip install "$HOME/cellswarm-source[cluster]"
  - grep -q cellswarm-env ~/.bashrc || echo 'export PATH=$HOME/cellswarm-env/bin:$PATH' >> ~/.bashrc

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
