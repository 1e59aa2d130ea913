apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: veduta-index
spec:
  cluster:
    spec:
      scheduler: {}
      worker: {replicas: 8, spec: {}}
  job:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 1Gi}}
        - {name: tls, secret: {secretName: veduta-tls, defaultMode: 288}} # 0440
      initContainers:
        - name: await-scheduler
          image: veduta
          command: [python, -c, "from distributed import Client; Client(timeout='10m').close()"]
          envFrom: &settings
            - configMapRef: {name: veduta-settings}
            - secretRef: {name: veduta-s3}
          env: &address
            - name: CLUSTER
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['dask.org/cluster-name']"}}
            - {name: DASK_SCHEDULER_ADDRESS, value: "tls://$(CLUSTER)-scheduler:8786"}
          resources: &resources
            requests: {cpu: "1", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
          securityContext: &security
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/veduta, readOnly: true}
      containers:
        - name: index
          image: veduta
          command: [veduta, index]
          args:
            - s3://archive/photos # your images
            - s3://archive/photos.zarr # your store
            - --scheduler=$(DASK_SCHEDULER_ADDRESS)
          envFrom: *settings
          env: *address
          resources: *resources
          securityContext: *security
          volumeMounts: *mounts
