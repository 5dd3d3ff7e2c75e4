#version 450
layout(location = 0) out float read_later;
layout(location = 1) out float never_read;

void main() {
    read_later = 3.0;
    never_read = 5.0;
}
