apiVersion: builtin
kind: PatchTransformer
metadata:
  name: writable-mount
target: { group: apps, annotationSelector: leasehold.dev/election }
patch: |
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: any
  spec:
    template:
      spec:
        initContainers:
          - name: leasehold
            volumeMounts:
              - mountPath: /run/leasehold
                # The server drops a `false`, and kubectl would then report a change on every apply.
                readOnly: null
