apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      labels:
        tokwire: sidecar
    spec:
      volumes:
        # In memory, a full volume fails a write. On disk it would get the pod evicted, and the engine with it.
        - name: tokwire-tmp
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
        # This has no sizeLimit for that reason. tokwire keeps it within --history-size, which is 1GiB.
        - name: tokwire-history
          emptyDir: {}
      initContainers:
        - name: tokwire
          image: tokwire
          # This makes it a native sidecar, which starts before the engine and is stopped after it.
          restartPolicy: Always
          args: [serve, "--listen=:8410", "--web.listen-address=:8411", --drain-timeout=20s]
          # Variables, unlike arguments, can be patched one at a time.
          env:
            - {name: TOKWIRE_UPSTREAM, value: "127.0.0.1:8000"}
            - {name: TOKWIRE_INSTANCE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            # Go does not count bodies and backlogs, so this is the heap's share of the memory limit below.
            - {name: GOMEMLIMIT, value: 640MiB}
          ports:
            - {name: tokwire, containerPort: 8410}
            - {name: tokwire-web, containerPort: 8411}
          # The root file system is read-only, and run --intercept needs a temporary folder.
          volumeMounts:
            - {name: tokwire-tmp, mountPath: /tmp}
            - {name: tokwire-history, mountPath: /state}
          startupProbe:
            httpGet: {path: /readyz, port: 8411}
            periodSeconds: 1
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /readyz, port: 8411}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: 8411}
            timeoutSeconds: 5
            failureThreshold: 6
          # No CPU limit: a throttled proxy delays the tokens that it measures.
          # The memory limit is 512Mi of request bodies, 256Mi of backlogs, 640Mi of Go heap (which holds the 128Mi of
          # events), and 128Mi for the program itself and the kernel's socket buffers.
          resources:
            requests: {cpu: 250m, memory: 128Mi, ephemeral-storage: 1200Mi}
            limits: {memory: 1536Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
