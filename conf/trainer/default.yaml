# Arguments of Lightning's Trainer. Add any other with a plus: +trainer.profiler=simple
accelerator: auto
devices: 1
num_nodes: 1
strategy: auto
precision: auto  # bf16-mixed where the hardware has it, and otherwise 32-true.
max_steps: -1  # The recipe and the size set it.
max_epochs: -1
limit_train_batches: null
accumulate_grad_batches: 1
gradient_clip_val: null
deterministic: null
log_every_n_steps: 10
