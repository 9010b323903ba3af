# One job on the cluster of cluster.yaml. Its result: kubectl logs job/cellswarm-example
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: cellswarm-example
spec:
  entrypoint: cellswarm run /opt/cellswarm/examples/lennard-jones.toml --shards 8 --json
  clusterSelector:
    ray.io/cluster: cellswarm
  submitterPodTemplate:
    spec:
      restartPolicy: Never
      containers:
        - name: submitter
          image: registry.example.com/cellswarm:0.1.0
          env:
            - { name: RAY_AUTH_MODE, value: token }
            - name: RAY_AUTH_TOKEN
              valueFrom:
                secretKeyRef: { name: cellswarm, key: auth_token }
