#pragma once

/* Where Ollama's service keeps its models: that of its installer, and those of distributions. */
#define OLLAMA_SERVICE_STORES                                                                      \
    "/usr/share/ollama/.ollama/models", "/var/lib/ollama/.ollama/models",                          \
        "/var/lib/ollama/models", "/var/lib/ollama", "/var/snap/ollama/common/models"
