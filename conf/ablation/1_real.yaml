# @package _global_
defaults:
  - override /recipe: paper

label: Real scans only
synthesis:
  choice: single
