"""Calling a model over the OpenAI chat API: vLLM, llama.cpp or a hosted one."""
