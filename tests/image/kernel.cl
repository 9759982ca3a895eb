__constant float weights[4] = {1, 2, 3, 5};

__kernel void scale(__global float *data) {
    unsigned i = __builtin_amdgcn_workitem_id_x();
    data[i] *= weights[i % 4];
}
