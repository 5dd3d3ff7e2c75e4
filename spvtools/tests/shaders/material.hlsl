// Resources in a struct that functions pass around, which is not valid SPIR-V until it is legalized.
Texture2D<float4> albedo : register(t0);
Texture2D<float4> detail : register(t1);
SamplerState linear_sampler : register(s2);
RWStructuredBuffer<float4> history : register(u3);

struct Material {
    Texture2D<float4> map;
    SamplerState state;
    float scale;
};

Material choose(bool fine) {
    Material material;
    material.state = linear_sampler;
    material.scale = fine ? 8 : 1;
    if (fine) {
        material.map = detail;
        return material;
    }
    material.map = albedo;
    return material;
}

float4 shade(Material material, float2 uv) {
    float4 color = material.map.Sample(material.state, uv * material.scale);
    if (color.a < 0.5) discard;
    return color;
}

void remember(RWStructuredBuffer<float4> to, float4 color) { to[0] = color; }

float4 main(float2 uv : TEXCOORD0) : SV_Target {
    float4 color = shade(choose(false), uv) * shade(choose(true), uv);
    remember(history, color);
#ifdef INTERPOLATES // glslc validates before it legalizes, and refuses this.
    color += EvaluateAttributeAtSample(uv, 1).x;
#endif
    return color;
}
