{{- if not .Values.mongodb.urlSecret }}
{{- $labels := include "rebut.labels" (list $ "mongodb") }}
apiVersion: v1
kind: Service
metadata: {{ include "rebut.metadata" (list $ "mongodb") }}
spec:
  clusterIP: None
  selector: {{ $labels }}
  ports: [{name: client, port: 27017}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{ include "rebut.metadata" (list $ "mongodb") }}
spec:
  serviceName: {{ .Release.Name }}-mongodb
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ $labels }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      securityContext: {{ include "rebut.podSecurity" 999 }}
      containers:
        - name: mongodb
          image: {{ .Values.mongodb.image | quote }}
          args: [--auth, --bind_ip=0.0.0.0, --port=27017, --dbpath=/data/db, --nounixsocket]
          env:
            # Turns off the allocator's per-CPU caches, with which MongoDB 8 refuses to start on Linux 6.19 to 7.0.13.
            - {name: GLIBC_TUNABLES, value: glibc.pthread.rseq=1}
            - {name: MONGO_INITDB_ROOT_USERNAME, value: rebut}
            - {{ include "rebut.credential" (list $ "MONGO_INITDB_ROOT_PASSWORD" "mongodb") }}
          ports: [{name: client, containerPort: 27017}]
          readinessProbe: {tcpSocket: {port: client}}
          resources: {{ toJson .Values.mongodb.resources }}
          securityContext:
            {{- include "rebut.containerSecurity" . | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /data/db}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: {{ .Values.mongodb.storage }}}}}
{{- end }}
