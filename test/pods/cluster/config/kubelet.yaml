apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration

# Nothing outside the sandbox's network namespace can reach this kubelet.
authentication:
  anonymous: { enabled: true }
  webhook: { enabled: false }
authorization: { mode: AlwaysAllow }

# Take the machine as it is, and change nothing on it.
protectKernelDefaults: true
makeIPTablesUtilChains: false
oomScoreAdj: 0
failCgroupV1: false
failSwapOn: false
cgroupDriver: cgroupfs
volumePluginDir: /run/volume-plugins
resolvConf: ''

# A full disk must not cost a pod or an image: there is no registry to pull from.
evictionHard: { memory.available: 0% }
imageGCHighThresholdPercent: 100

# How soon a volume above its limit gets its pod evicted. The default is a minute.
volumeStatsAggPeriod: 3s
