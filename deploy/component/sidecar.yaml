# The chart's sidecar, at its default values. test/deploy/one-spec.test.ts fails if the two differ.
# kustomize ignores the kind and the name of a patch that has a target.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      initContainers:
        - name: leasehold
          # No image is published: build the Dockerfile, push it, and replace this name under `images`.
          image: registry.example.com/leasehold:0.1.0
          restartPolicy: Always
          # Variables instead of flags, so that preStop and `kubectl exec` run with the same settings.
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: { fieldPath: metadata.namespace }
            # With this set, `pause` and `step-down` refuse a sidecar that is another pod's.
            - name: LEASEHOLD_IDENTITY
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            - name: LEASEHOLD_ELECTION
              value: ELECTION
            - name: LEASEHOLD_STATE_DIR
              value: /run/leasehold
            # A native sidecar gets SIGTERM once the app has exited, so there is no writer to wait for.
            # docs/install.md has the exceptions, under "Native or ordinary".
            - name: LEASEHOLD_RELEASE_DELAY
              value: 0s
          # The app is still running at this point: stay out of elections, but release nothing.
          lifecycle:
            preStop:
              exec:
                command: [leasehold, pause]
          ports:
            - name: leasehold
              containerPort: 4041
          startupProbe:
            httpGet: { path: /healthz, port: leasehold }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          readinessProbe:
            httpGet: { path: /readyz, port: leasehold }
            periodSeconds: 2
            timeoutSeconds: 5
          # Failing it sends SIGTERM beside a running app. Keep it slower than the renew deadline.
          livenessProbe:
            httpGet: { path: /healthz, port: leasehold }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 4
          # The memory limit also fits preStop's process. A CPU limit would make renewals late.
          resources:
            requests: { cpu: 10m, memory: 64Mi }
            limits: { memory: 192Mi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            # As the app's containers get it. writable-mount.yaml then lets the sidecar write.
            - name: leasehold
              mountPath: /run/leasehold
              readOnly: true
      volumes:
        - name: leasehold
          emptyDir: { medium: Memory, sizeLimit: 8Mi }
