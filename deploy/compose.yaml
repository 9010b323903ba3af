# The server with its embedded Ray. From the project's folder:
#   CELLSWARM_TOKEN=… docker compose -f deploy/compose.yaml up --build
name: cellswarm

services:
  server:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    image: cellswarm
    environment:
      CELLSWARM_TOKEN: ${CELLSWARM_TOKEN:?set CELLSWARM_TOKEN to a long random text}
      RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES: "900000000" # a store larger than shm_size would go to disk
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - data:/data
    shm_size: 1gb # Ray's object store
    init: true
    restart: unless-stopped
    stop_grace_period: 2m # running jobs write a checkpoint first
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8000/healthz"]
      start_period: 30s

volumes:
  data:
