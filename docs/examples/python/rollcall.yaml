name: python-example
command: [python3, controller.py]
capabilities: [max-unavailable, on-delete]
