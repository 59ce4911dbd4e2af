# An API and workers on an existing Postgres and bucket. Build and push the image, name it below, and make the secret:
#   kubectl create secret generic fitserve --from-literal FITSERVE_DATABASE_URL=postgresql://... \
#     --from-literal FITSERVE_ADMIN_KEY=... --from-literal AWS_ACCESS_KEY_ID=... --from-literal AWS_SECRET_ACCESS_KEY=...
apiVersion: v1
kind: ConfigMap
metadata:
  name: fitserve
data:
  FITSERVE_STORAGE_URL: s3://your-bucket/fitserve
  FITSERVE_MAX_FIT_MEMORY_MB: "3072"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fitserve-api
spec:
  replicas: 2
  selector:
    matchLabels: { app: fitserve, role: api }
  template:
    metadata:
      labels: { app: fitserve, role: api }
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 40
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: api
          image: fitserve:0.1.0
          # Migrates first. Replicas that start together take turns under a lock.
          args: [fitserve, serve, --host, 0.0.0.0, --no-worker]
          envFrom:
            - configMapRef: { name: fitserve }
            - secretRef: { name: fitserve }
          ports:
            - { name: http, containerPort: 8000 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          lifecycle:
            # Traffic still arrives for a moment after a pod is told to stop.
            preStop:
              exec: { command: [sleep, "5"] }
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 6Gi }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: scratch, mountPath: /data }
      volumes:
        - { name: scratch, emptyDir: {} }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fitserve-worker
spec:
  replicas: 2
  selector:
    matchLabels: { app: fitserve, role: worker }
  template:
    metadata:
      labels: { app: fitserve, role: worker }
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: worker
          image: fitserve:0.1.0
          args: [fitserve, worker]
          envFrom:
            - configMapRef: { name: fitserve }
            - secretRef: { name: fitserve }
          resources:
            # The CPU limit sets how many fits run at once; the memory limit allows each of them its cap.
            requests: { cpu: "4", memory: 8Gi }
            limits: { cpu: "4", memory: 16Gi }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          volumeMounts:
            - { name: scratch, mountPath: /data }
      volumes:
        - { name: scratch, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: fitserve
spec:
  selector: { app: fitserve, role: api }
  ports:
    - { name: http, port: 80, targetPort: http }
