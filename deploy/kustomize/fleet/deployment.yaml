apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      volumes:
        - name: tokwire-key
          secret: {secretName: tokwire-key}
      initContainers:
        - name: tokwire
          envFrom:
            - secretRef: {name: tokwire-bucket}
          env:
            - {name: TOKWIRE_FLEET_KEY_FILE, value: /fleet/key}
          volumeMounts:
            - {name: tokwire-key, mountPath: /fleet, readOnly: true}
