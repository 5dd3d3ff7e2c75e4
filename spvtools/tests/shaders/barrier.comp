#version 450
void main() { barrier(); }
