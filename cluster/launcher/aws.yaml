# Ray's cluster launcher on EC2: an on-demand head, and spot workers that come and go. Set the region and the two images.
cluster_name: affectlab
max_workers: 16
idle_timeout_minutes: 5

# `ray up` sends this machine's token to every node. The security group lets in SSH alone, and the Jobs API stays on the
# head's loopback, which `ray dashboard` tunnels to.
auth_mode: token
auth:
  ssh_user: ubuntu

provider:
  type: aws
  region: eu-central-1
  cache_stopped_nodes: false

file_mounts:
  /etc/affectlab: ~/.config/affectlab/aws

docker:
  image: registry.invalid/affectlab:cpu
  container_name: affectlab
  run_options:
    - --init
    - --ulimit=nofile=65536:65536
    - --security-opt=no-new-privileges
    # Where the launcher keeps the mount above, on the node itself.
    - --env-file=/tmp/ray_tmp_mount/affectlab/etc/affectlab/places.env

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # left to the jobs' drivers
    node_config:
      <<: &machine
        # It has Docker, NVIDIA's container toolkit and a driver.
        ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 500, VolumeType: gp3, Encrypted: true}
      InstanceType: m7a.xlarge
      IamInstanceProfile: {Name: affectlab-head}

  cpu:
    min_workers: 1
    max_workers: 8
    resources: {CPU: 16}
    node_config:
      <<: &worker
        <<: *machine
        IamInstanceProfile: {Name: affectlab-worker}
        InstanceMarketOptions: {MarketType: spot}
      InstanceType: m7a.4xlarge

  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 16, GPU: 1}
    docker:
      worker_image: registry.invalid/affectlab:cuda
      worker_run_options: [--gpus=all]
    node_config:
      <<: *worker
      InstanceType: g6e.4xlarge

# Left out, these would install another Ray over the image's.
setup_commands: []
head_setup_commands: []

# A second `ray up` runs these again, in a container that holds no Ray but this one.
head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ray start --address="$RAY_HEAD_IP:6379"
