apiVersion: v2
name: tokwire
description: A measuring proxy in front of one LLM inference Service
type: application
version: 0.1.0
