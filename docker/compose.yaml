# DATA=/path/to/scans docker compose -f docker/compose.yaml run --rm cuda train ...
name: fer3dnet

x-common: &common
  user: "${RUN_AS:-1000:1000}"
  shm_size: 8gb  # Loader processes pass their batches through shared memory.
  volumes:
    - ${DATA:?set DATA to the folder that holds your scans}:/data:ro
    - ../runs:/work/runs
    - cache:/cache

services:
  cpu:
    <<: *common
    build: {context: .., dockerfile: docker/Dockerfile, target: cpu, args: [TORCH_INDEX]}
  cuda:
    <<: *common
    build: {context: .., dockerfile: docker/Dockerfile, target: cuda}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

volumes:
  cache:
