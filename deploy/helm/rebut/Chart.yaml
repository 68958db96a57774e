apiVersion: v2
name: rebut
description: Turns an issue into a debated spec, a tested change and a pull request that a reviewer can trust.
version: 0.1.0
appVersion: 0.1.0
# For `appArmorProfile`. The default `sandbox` values need 1.33.
kubeVersion: ">=1.30.0-0"
