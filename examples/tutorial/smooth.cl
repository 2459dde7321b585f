// Each pixel becomes the mean of itself and its four neighbours.
kernel void smooth(global const float *in, global float *out, int side) {
    int x = get_global_id(1), y = get_global_id(0);
    int at = y * side + x;
    float sum = in[at];
    if (x > 0 && y > 0 && x < side - 1 && y < side - 1) {
        sum += in[at - 1] + in[at + 1];
        sum += in[at - side] + in[at + side];
        sum *= 0.2f;
    }
    out[at] = sum;
}

// Marks the pixels that are brighter than `level`.
kernel void threshold(global const float *in, global uchar *out, float level) {
    int at = get_global_id(0);
    out[at] = in[at] > level;
}
