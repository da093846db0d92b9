# Runs one study under the Dask Kubernetes operator, which removes the cluster when the study ends.
# Set the image, --out and the number of workers below. Then, in one namespace:
#
#   gann credentials dask.yaml
#   kubectl create secret generic gann-credentials --from-file=dask.yaml
#   kubectl create secret generic gann-s3 --from-env-file=s3.env
#   kubectl create configmap gann-study --from-file=study.toml
#   kubectl apply --filename daskjob.yaml
#   kubectl logs --follow gann-runner
#
# s3.env sets AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, for a store other than Amazon's,
# AWS_ENDPOINT_URL. The pods share no disk, so the study's inputs must be URLs.
# To resume, delete the DaskJob and apply it again.
#
# The operator asks a scheduler questions over plain HTTP, which this one does not serve. So it can add
# workers but not retire them, and neither idleTimeout nor a DaskAutoscaler works.
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: gann  # the scheduler's address and the service's selector repeat this name
spec:
  job:
    spec:
      restartPolicy: Never  # the operator waits for this pod to succeed or fail
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: &user
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001  # makes the credentials readable; Dask skips an unreadable file silently
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: client
          image: &image gann-dist:replace-me  # built from deploy/Dockerfile, in your registry
          args:
            - gann
            - run
            - /study/study.toml
            - --out
            - s3://replace-me/run
            - --scheduler
            - $(DASK_SCHEDULER_ADDRESS)
            - --wait
            - "1800"
          env: &environment
            - &config {name: DASK_CONFIG, value: /credentials/dask.yaml}
            # Left unset, the operator would give this a tcp:// address.
            - {name: DASK_SCHEDULER_ADDRESS, value: "tls://gann-scheduler:8786"}
          envFrom: &keys
            - secretRef: {name: gann-s3}
          resources:
            requests: {cpu: 500m, memory: 3G}
            limits: {memory: 3G}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - &mount-credentials {name: credentials, mountPath: /credentials, readOnly: true}
            - &mount-home {name: home, mountPath: /home/gann}
            - &mount-scratch {name: scratch, mountPath: /tmp}
            - {name: study, mountPath: /study, readOnly: true}
      volumes:
        - &credentials
          name: credentials
          secret: {secretName: gann-credentials, defaultMode: 288}  # 0440
        - &home {name: home, emptyDir: {}}
        - &scratch {name: scratch, emptyDir: {}}
        - {name: study, configMap: {name: gann-study}}

  cluster:
    spec:
      scheduler:
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext: *user
          containers:
            - name: scheduler
              image: *image
              args:
                - dask
                - scheduler
                - --protocol
                - tls
                - --port
                - "8786"
                - --no-dashboard
                - --dashboard-address
                - 127.0.0.1:0
              env: [*config]  # it reads no data, so it gets no S3 keys
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
              # There is no /health to ask, and each bare connection logs a failed handshake: probe only once.
              startupProbe:
                tcpSocket: {port: tcp-comm}
                periodSeconds: 2
                failureThreshold: 150
              resources:
                requests: {cpu: 500m, memory: 2G}
                limits: {memory: 2G}
              securityContext: *confined
              volumeMounts: &mounts [*mount-credentials, *mount-home, *mount-scratch]
          volumes: &volumes [*credentials, *home, *scratch]
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: gann
            dask.org/component: scheduler
          ports:
            # The operator finds the port by this name, whatever it carries.
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}

      worker:
        replicas: 4
        spec:
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext: *user
          containers:
            - name: worker
              image: *image
              args:
                - dask
                - worker
                - $(DASK_SCHEDULER_ADDRESS)
                - --name
                - $(DASK_WORKER_NAME)  # set by the operator
                - --nworkers
                - "1"
                - --nthreads
                - "1"
                - --memory-limit
                - 2.5GB
                - --worker-class
                - gann_dist.runtime.closed.ClosedWorker
                - --no-dashboard
                - --dashboard-address
                - 127.0.0.1:0
              env: *environment
              envFrom: *keys
              resources:
                # More than the worker's own limit, so that its nanny acts before the kernel does.
                requests: {cpu: "1", memory: 2750M}
                limits: {memory: 2750M}
              securityContext: *confined
              volumeMounts: *mounts
          volumes: *volumes
