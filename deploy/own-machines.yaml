# A Ray cluster on Linux machines that you reach over SSH. Each needs rsync, and a python3 with venv.
# Fill in the addresses and the user, then from the project's folder: ray up deploy/own-machines.yaml
cluster_name: cellswarm

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: ubuntu
  ssh_private_key: ~/.ssh/cellswarm_ed25519 # Ray copies it to the head, so make a key for this cluster alone

file_mounts:
  ~/cellswarm-source: .
rsync_exclude: [.git, .venv]

setup_commands:
  # Ray needs the same patch version of Python on every node, which uv fetches where it is missing.
  - python3 -m venv ~/cellswarm-uv && ~/cellswarm-uv/bin/pip install uv
  - ~/cellswarm-uv/bin/uv venv --seed --allow-existing --python 3.12.11 ~/cellswarm-env
  - ~/cellswarm-env/bin/pip install --constraint ~/cellswarm-source/deploy/constraints.txt "$HOME/cellswarm-source[cluster]"
  - grep -q cellswarm-env ~/.bashrc || echo 'export PATH=$HOME/cellswarm-env/bin:$PATH' >> ~/.bashrc

head_start_ray_commands:
  - ray stop
  # Ray's newer autoscaler counts the head as one of the workers, and so leaves a machine unused.
  # Its memory monitor judges the whole machine, and would kill our workers for other programs' memory.
  - RAY_enable_autoscaler_v2=0 RAY_memory_monitor_refresh_ms=0 ray start --head --port=6379 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - RAY_memory_monitor_refresh_ms=0 ray start --address=$RAY_HEAD_IP:6379
