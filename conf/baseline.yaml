defaults:
  - common
  - data: demo
  - cross: none
  - split: ratio
  - _self_

label: Li et al.
seed: 0
baseline:
  descriptors: [sift, hsog, meshhog, meshhos]  # Any of them.
  fusion: late  # late takes the mean of an SVM for each; early joins them for one SVM.
  landmarks: iparclr  # Found in the texture; or geometric.
  tuning: outside  # Once, on subjects who are not tested; or each_fold, as in the paper.
  tuning_folds: 10
  network: null  # A checkpoint of the same split, whose scores become half of the vote.
