# @package _global_
defaults:
  - override /synthesis: paper
  - override /render: paper

label: With the compact network and its training
