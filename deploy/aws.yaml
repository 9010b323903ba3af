# A Ray cluster on AWS that adds spot workers as runs need them, and removes them when they are idle.
# Fill in your region's Ubuntu 24.04 image, then from the project's folder: ray up deploy/aws.yaml
cluster_name: cellswarm
max_workers: 8
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: { CPU: 0 } # kept free for the drivers
    node_config:
      InstanceType: m7a.large
      ImageId: &image ami-UBUNTU-24-04 # one image, and so one patch version of Python
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: { VolumeSize: 64 }
  worker:
    min_workers: 0
    max_workers: 8
    resources: {}
    node_config:
      InstanceType: c7a.4xlarge
      ImageId: *image
      BlockDeviceMappings: *disk
      InstanceMarketOptions: { MarketType: spot }

file_mounts:
  ~/cellswarm-source: .
rsync_exclude: [.git, .venv]

setup_commands:
  - cloud-init status --wait; sudo apt-get update && sudo apt-get install -y python3-venv
  - python3 -m venv ~/cellswarm-env
  - ~/cellswarm-env/bin/pip install --constraint ~/cellswarm-source/deploy/constraints.txt "$HOME/cellswarm-source[cluster]" boto3
  - grep -q cellswarm-env ~/.bashrc || echo 'export PATH=$HOME/cellswarm-env/bin:$PATH' >> ~/.bashrc
head_setup_commands: []

head_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --head --port=6379 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
