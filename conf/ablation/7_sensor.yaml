# @package _global_
label: And sensor faults (robust)
