# Gives the worker the machine's NVIDIA GPU:
#   docker compose -f docker-compose.yml -f docker-compose.gpu.yml up
services:
  worker:
    build:
      context: .
      target: gpu
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
