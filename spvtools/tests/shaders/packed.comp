#version 450
// Valid only for a validator that allows scalar layout.
#extension GL_EXT_scalar_block_layout : require
layout(binding = 0, scalar) buffer Points { vec3 points[]; };

void main() { points[1] = points[0]; }
