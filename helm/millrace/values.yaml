# docs/helm.md explains these. A password is always a reference to a Secret: {name: ..., key: ...}.

replicas: 2

image:
  repository: millrace
  tag: ""  # The chart's appVersion.
  pullPolicy: IfNotPresent
imagePullSecrets: []

# destinations:
#   shop:
#     address: mysql.shop:3306
#     username: canal
#     password: {name: cdc-millrace-secrets, key: shop}
#     filter: 'shop\..*'
#     properties: {canal.instance.gtidon: true}
#     secretProperties: {millrace.instance.mask.secret: {name: cdc-millrace-secrets, key: mask}}
#     outputs:
#       bi: {type: kafka, url: "kafka://kafka:9092", topic: changes}
#       copy:
#         type: mysql
#         url: mysql://copy@mysql.reports:3306
#         password: {name: cdc-millrace-secrets, key: copy}
#         properties: {ddl: additive}
destinations: {}

# The Secret that is mounted whole as the secrets folder. A destination that refers only to its keys
# restarts no Pod, and the admin API's destinations can use no others. Empty: FULLNAME-secrets.
secretsFolder: ""

# Further keys of canal.properties, as plain text or from Secrets.
properties: {}
secretProperties: {}

# The clients' login.
auth:
  enabled: true
  user: canal
  password: {}  # Empty: generated.

# The login of the console and the admin API. The user is admin.
admin:
  enabled: false
  password: {}  # Empty: generated.

# What a node tells clients through ZooKeeper: podIP or hostname.
register: podIP
clusterDomain: cluster.local
ports:
  client: 11111
  http: 11112
logFormat: text

tls:
  keyStore: {}  # One PEM or PKCS12 file. Empty: no TLS.
  keyStorePassword: {}
  ports: [client, http]

zookeeper:
  servers: ""  # host:port,host:port[/chroot]. Empty: the bundled server.
  user: ""  # Empty: millrace for the bundled server, and no login for others.
  password: {}  # Empty: generated, for the bundled server only.
  bundled:
    image: zookeeper:3.9.3
    storage: 1Gi
    storageClass: ""
    resources:
      requests: {cpu: 100m, memory: 384Mi}
      limits: {memory: 512Mi}

tsdb:
  url: ""  # jdbc:mysql://host:port/database. Empty: the bundled server.
  username: millrace
  password: {}  # Empty: generated, for the bundled server only.
  bundled:
    image: mysql:8.4
    storage: 4Gi
    storageClass: ""
    resources:
      requests: {cpu: 100m, memory: 512Mi}
      limits: {memory: 1Gi}

resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}
# The emptyDir for transactions that are larger than the buffer.
scratchSize: 10Gi

terminationGracePeriodSeconds: 30
# The pause between two Pods of a roll. Canal's Java client retries after 5 s.
minReadySeconds: 10
podDisruptionBudget:
  enabled: true

antiAffinity: preferred  # Or required.
affinity: {}  # Its members replace the chart's.
nodeSelector: {}
tolerations: []
priorityClassName: ""
podAnnotations: {}
podLabels: {}
extraVolumes: []
extraVolumeMounts: []

# Set the ids to null where the platform assigns them.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile: {type: RuntimeDefault}

# The lists hold NetworkPolicy peers; the default is every Pod of the namespace.
networkPolicy:
  enabled: false
  clients: [{podSelector: {}}]
  monitoring: [{podSelector: {}}]

serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
  tlsConfig: {}

prometheusRule:
  enabled: false
  labels: {}

fullnameOverride: ""
