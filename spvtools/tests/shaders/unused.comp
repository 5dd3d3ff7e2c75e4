#version 450
// Binding 1 and constant 4 are unused, and the product is a denormal number.
layout(binding = 0) buffer Results { float product; float scale; };
layout(binding = 1) buffer Unused { float nothing; };
layout(constant_id = 3) const float SCALE = 2.0;
layout(constant_id = 4) const int UNUSED = 77;

float halve(float x) { return x * 0.5; }

void main() {
    product = halve(uintBitsToFloat(0x00800002u));
    scale = SCALE;
}
