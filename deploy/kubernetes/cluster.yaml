# An autoscaling KubeRay cluster with the server beside its head. docs/deploy.md says how to make the image and the secret.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: cellswarm
spec:
  rayVersion: 2.61.0
  authOptions: { mode: token, secretName: cellswarm } # the operator gives its key auth_token to Ray's containers
  enableInTreeAutoscaling: true
  autoscalerOptions: { version: v2, idleTimeoutSeconds: 300 }
  headGroupSpec:
    rayStartParams:
      num-cpus: "0" # kept free for the drivers
      disable-usage-stats: "true"
    template:
      metadata:
        labels: { app: cellswarm }
      spec:
        shareProcessNamespace: true # the server finds its raylet in the process table
        terminationGracePeriodSeconds: 120
        securityContext: { fsGroup: 1000 }
        containers:
          - name: ray-head
            image: &image registry.example.com/cellswarm:0.1.0
            resources:
              limits: { cpu: "1", memory: 4Gi }
            volumeMounts:
              - &ray-sockets { name: ray-logs, mountPath: /tmp/ray } # KubeRay's name, for its autoscaler
          - name: server
            image: *image
            command: [cellswarm, serve, --host, 0.0.0.0, --data, /data, --address, "127.0.0.1:6379"]
            env:
              - { name: RAY_AUTH_MODE, value: token }
              - name: RAY_AUTH_TOKEN
                valueFrom:
                  secretKeyRef: { name: cellswarm, key: auth_token }
              - name: CELLSWARM_TOKEN
                valueFrom:
                  secretKeyRef: { name: cellswarm, key: api-token }
            ports:
              - { name: api, containerPort: 8000 }
            resources:
              requests: { cpu: "2", memory: 4Gi }
              limits: { cpu: "2", memory: 12Gi } # each job that is checked or run may take 3 GB (--max-memory)
            volumeMounts:
              - *ray-sockets
              - { name: data, mountPath: /data }
        volumes:
          - { name: ray-logs, emptyDir: {} }
          - name: data
            persistentVolumeClaim: { claimName: cellswarm }
  workerGroupSpecs:
    - groupName: workers
      replicas: 0
      minReplicas: 0
      maxReplicas: 16
      rayStartParams: {}
      template:
        spec:
          containers:
            - name: ray-worker
              image: *image
              resources:
                limits: { cpu: "4", memory: 8Gi }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cellswarm
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: cellswarm
spec:
  selector: { app: cellswarm }
  ports:
    - { name: api, port: 8000, targetPort: api }
