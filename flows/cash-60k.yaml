# Training data with as many hard negatives as CASH-60K, from the train splits of AMI and ICSI.
# Copy this file, and see docs/build.md. `hearbuild settings --all` explains every setting.
preset: cash
target_negatives: 33819

corpora:  # relative paths start from the current folder
  ami: data/ami
  icsi: data/icsi

models:
  # XTTS-v2 is for non-commercial use only: https://coqui.ai/cpml. Write true if you accept that.
  accept_xtts_licence: false
  # set: lite  # to try it all without a GPU

release:
  # Where a speaker asks to be taken down. A release cannot be published without it.
  # contact: you@example.org
