# The server, and the nodes of a KubeRay cluster. From the project's folder:
#   docker build -f deploy/Dockerfile -t cellswarm .
# Ray needs the same patch version of Python on every node.
FROM python:3.12.11-slim

# KubeRay's health probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*

WORKDIR /opt/cellswarm
COPY pyproject.toml README.md deploy/constraints.txt ./
COPY cellswarm cellswarm
COPY cellular cellular
COPY swarm swarm
COPY service service
COPY examples examples
RUN pip install --no-cache-dir --constraint constraints.txt ".[cluster]" \
    && useradd --create-home --uid 1000 cellswarm \
    && install -d -o cellswarm /data

USER 1000
WORKDIR /home/cellswarm
EXPOSE 8000
CMD ["cellswarm", "serve", "--host", "0.0.0.0", "--data", "/data"]
