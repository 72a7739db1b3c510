# Ray, MLflow, PostgreSQL and S3 storage on one machine. docs/cluster.md shows how to write the .env file beside this.
# Every published port is on the host's loopback, and asks for a token, a password or a key.
name: affectlab

x-s3-keys: &s3-keys
  AWS_ACCESS_KEY_ID: affectlab
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?}

x-s3: &s3
  <<: *s3-keys
  AWS_ENDPOINT_URL: http://storage:8333
  AWS_DEFAULT_REGION: us-east-1
  AWS_EC2_METADATA_DISABLED: "true"

x-confined: &confined
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  init: true
  restart: unless-stopped

x-affectlab: &affectlab
  <<: *confined
  image: affectlab:cpu
  pull_policy: never

x-ray: &ray
  <<: *affectlab
  # Ray's object store and NCCL live in shared memory, of which Docker gives 64 MB.
  shm_size: ${SHARED_MEMORY:-8gb}
  ulimits:
    nofile: 65536
  volumes:
    - type: bind
      source: ${AFFECTLAB_DATA:?}
      target: /data
      read_only: true
      bind: {create_host_path: false}
  environment:
    <<: *s3
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?}
    RAY_USAGE_STATS_ENABLED: "0"
    AFFECTLAB_STORAGE: s3://affectlab/storage
    AFFECTLAB_STUDY_DB: postgresql+psycopg://affectlab:${POSTGRES_PASSWORD:?}@postgres/studies
    MLFLOW_TRACKING_URI: http://mlflow:5000
    MLFLOW_TRACKING_USERNAME: admin
    MLFLOW_TRACKING_PASSWORD: ${MLFLOW_PASSWORD:?}

x-worker: &worker
  <<: *ray
  command: [ray, start, --block, --address=head:6379]
  depends_on:
    head: {condition: service_healthy}

services:
  head:
    <<: *ray
    # With no CPUs to offer, the head is left to the jobs' drivers.
    command: [ray, start, --block, --head, --num-cpus=0, --dashboard-host=0.0.0.0, --disable-usage-stats]
    ports: ["127.0.0.1:8265:8265"]
    healthcheck:
      test: [CMD, ray, health-check, --address=head:6379]
      interval: 10s
      start_period: 2m
    depends_on:
      mlflow: {condition: service_healthy}

  # One or the other: each offers all of the machine's CPUs.
  cpu-worker:
    <<: *worker
    profiles: [cpu]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    image: affectlab:cuda
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  mlflow:
    <<: *affectlab
    command:
      - mlflow
      - server
      - --app-name=basic-auth
      - --host=0.0.0.0
      - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*
      - --artifacts-destination=s3://affectlab/mlflow
      - --workers=2
    environment:
      <<: *s3
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg://affectlab:${POSTGRES_PASSWORD:?}@postgres/mlflow
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_PASSWORD:?}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SECRET_KEY:?}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    # MLflow keeps its users in its working folder.
    volumes: [mlflow-users:/home/affectlab]
    ports: ["127.0.0.1:5000:5000"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:5000/health')"]
      interval: 10s
      start_period: 2m
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

  postgres:
    <<: *confined
    image: postgres:15-bookworm
    user: postgres
    environment:
      POSTGRES_USER: affectlab
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      POSTGRES_DB: mlflow
      POSTGRES_INITDB_ARGS: --auth-host=scram-sha-256 --encoding=UTF8
    configs:
      - {source: studies, target: /docker-entrypoint-initdb.d/studies.sql}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, because the server that the image starts to fill a new volume answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=affectlab, --dbname=mlflow]
      interval: 5s
      start_period: 1m

  # SeaweedFS opens eight ports, and only the S3 one asks for a key. All stay on this container's loopback, and
  # `gateway` passes that one on.
  storage:
    <<: *confined
    image: chrislusf/seaweedfs:4.21 # 4.12 to 4.20 can spin a core while idle
    user: seaweed
    entrypoint: [weed]
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.port=8334
      - -s3.port.iceberg=0
    environment: *s3-keys
    volumes: [storage:/data]
    ports: ["127.0.0.1:8333:8333"]

  gateway:
    <<: *confined
    image: alpine/socat:1.8.0.3
    user: nobody
    network_mode: service:storage
    entrypoint: [socat]
    command: ["TCP-LISTEN:8333,fork,reuseaddr,nodelay,backlog=512", "TCP:127.0.0.1:8334,nodelay"]

  bucket:
    <<: *affectlab
    restart: "no"
    command:
      - python
      - -c
      - |
        import boto3
        from botocore.config import Config

        s3 = boto3.client("s3", config=Config(retries={"mode": "standard", "max_attempts": 12}))  # while it starts
        if "affectlab" not in [bucket["Name"] for bucket in s3.list_buckets()["Buckets"]]:
            s3.create_bucket(Bucket="affectlab")
    environment: *s3
    depends_on: [gateway]

configs:
  studies:
    # Optuna and MLflow both have a table named alembic_version.
    content: CREATE DATABASE studies;

volumes:
  mlflow-users:
  postgres:
  storage:
