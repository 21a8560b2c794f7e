# A master, two workers, an S3 store and the demo as a job on them: `docker compose up demo`.
# The map is then at s3://aisnav/lake/report.html, through http://127.0.0.1:8333.
name: aisnav

x-credentials: &credentials
  AWS_ACCESS_KEY_ID: ${AISNAV_KEY:-aisnav}
  AWS_SECRET_ACCESS_KEY: ${AISNAV_SECRET:-for-this-machine-only}

x-node: &node
  build:
    context: .
    dockerfile_inline: |
      FROM python:3.14.8-slim-trixie
      # fdasrsf has no wheel for Linux on ARM, where pip builds it with g++ and links it to BLAS.
      RUN apt-get update && apt-get install -y --no-install-recommends openjdk-25-jre-headless procps g++ libblas-dev
      WORKDIR /opt/aisnav
      COPY . .
      RUN scripts/aisnav --version
  init: true

services:
  master:
    <<: *node
    command: [scripts/cluster, master]
    environment: { AISNAV_HOST: master }
    ports: ["127.0.0.1:8080:7078"]
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/master/7077"]
      interval: 5s
      retries: 24

  worker:
    <<: *node
    command: [bash, -c, "AISNAV_HOST=$$(hostname -i) exec scripts/cluster worker"]
    environment: { AISNAV_MASTER: master }
    deploy: { replicas: 2 }
    depends_on:
      master: { condition: service_healthy }
    healthcheck:
      test: [CMD, pgrep, -f, "deploy.worker.Worke[r]"]
      interval: 5s
      retries: 24

  store:
    image: chrislusf/seaweedfs:4.18
    entrypoint: [sh, /opt/store, /data]
    environment: { <<: *credentials, AISNAV_HOST: 0.0.0.0 }
    volumes: ["./scripts/store:/opt/store:ro", "store:/data"]
    ports: ["127.0.0.1:8333:8333"]
    healthcheck:
      test: [CMD, test, -e, /data/ready]
      interval: 5s
      retries: 24

  demo:
    <<: *node
    command:
      [scripts/cluster, submit, jobs/run.py, aisnav_spark/data/new-york-2020-12-week.csv.gz, --lake, "s3a://aisnav/lake"]
    hostname: demo
    environment: { <<: *credentials, AISNAV_HOST: demo, AISNAV_MASTER: master, AISNAV_STORE: "http://store:8333" }
    restart: "no"
    depends_on:
      worker: { condition: service_healthy }
      store: { condition: service_healthy }

volumes:
  store:
