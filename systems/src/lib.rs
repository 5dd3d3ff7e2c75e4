//! kernmill's analyses, passes and pipelines.
