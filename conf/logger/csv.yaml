# Writes csv/version_0/metrics.csv in the run folder; a resumed run adds version_1.
_target_: pytorch_lightning.loggers.CSVLogger
name: csv
