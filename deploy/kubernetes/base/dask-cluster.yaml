apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: veduta
spec:
  scheduler:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: &pod-security
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      volumes: &volumes
        - {name: tmp, emptyDir: {sizeLimit: 8Gi}}
        - {name: tls, secret: {secretName: veduta-tls, defaultMode: 288}} # 0440
      containers:
        - name: scheduler
          image: veduta
          command: [dask, scheduler]
          args: [--protocol=tls, --host=0.0.0.0, --port=8786, "--dashboard-address=0.0.0.0:8787"]
          envFrom:
            - configMapRef: {name: veduta-settings}
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          resources:
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
          readinessProbe: &ready
            httpGet: {path: /health, port: http-dashboard}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe: &alive
            httpGet: {path: /health, port: http-dashboard}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 9
          securityContext: &container-security
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: tmp, mountPath: /tmp}
            - {name: tls, mountPath: /etc/veduta, readOnly: true}
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: veduta
        dask.org/component: scheduler
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 2
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: *pod-security
      volumes: *volumes
      containers:
        - name: worker
          image: veduta
          command: [dask, worker]
          # Dask restarts a worker near its memory limit, which is a little under the pod's.
          args:
            - $(DASK_SCHEDULER_ADDRESS)
            - --name=$(DASK_WORKER_NAME)
            - --host=$(POD_IP)
            - --nthreads=1
            - --memory-limit=3584MiB
            - --dashboard-address=$(POD_IP):8788
            - --death-timeout=300
          envFrom:
            - configMapRef: {name: veduta-settings}
            - secretRef: {name: veduta-s3}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - name: CLUSTER
              valueFrom: {fieldRef: {fieldPath: "metadata.labels['dask.org/cluster-name']"}}
            - {name: DASK_SCHEDULER_ADDRESS, value: "tls://$(CLUSTER)-scheduler:8786"}
          ports:
            - {name: http-dashboard, containerPort: 8788, protocol: TCP}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {cpu: "1", memory: 4Gi}
          readinessProbe: *ready
          livenessProbe: *alive
          securityContext: *container-security
          volumeMounts: *mounts
