#version 450
layout(location = 0) in float read_later;
layout(location = 1) in float never_read;
layout(location = 0) out float color;

void main() { color = read_later; }
