apiVersion: v1
kind: Service
metadata: {{ include "rebut.metadata" (list $ "gateway") }}
spec:
  selector: {{ include "rebut.labels" (list $ "gateway") }}
  ports: [{name: http, port: 8420, targetPort: http}]
