#version 450
void main() { int unused = 1; }
