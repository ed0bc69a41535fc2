
#include <eml_net.h>
static const float mynet_layer_0_biases[16] = { 1.248680f, -0.509149f, -0.450387f, -0.586604f, 0.336852f, 0.135682f, -0.164651f, -0.102898f, 0.389605f, -0.070088f, 0.244430f, -0.733807f, 0.678095f, -0.285696f, -0.939715f, 0.736637f };
static const float mynet_layer_0_weights[128] = { -2.343186f, -0.053177f, -0.271757f, 0.043341f, 0.038396f, 0.952796f, 0.106344f, 0.358776f, -0.506615f, 0.464053f, 0.166927f, 0.143782f, 0.103460f, -1.489393f, 2.917746f, -0.435665f, 0.719208f, -1.193677f, -0.114376f, 0.289123f, -0.094783f, 0.089375f, -0.859298f, -0.855671f, 1.677686f, 0.101439f, -0.819310f, -0.631897f, -0.311775f, 0.796623f, -1.289523f, 1.142101f, 1.880458f, -1.052949f, -1.048107f, 0.394709f, 1.365679f, 0.007229f, 0.084375f, 0.293096f, -0.128899f, 0.018842f, -0.275176f, -0.827646f, 0.537676f, -0.962686f, -1.203194f, 0.974547f, 0.944673f, 1.010298f, 0.104969f, 0.507873f, 0.654750f, -0.895892f, 1.606786f, -1.142130f, 0.835116f, -1.855398f, 0.279139f, -0.247773f, -0.158921f, 0.090438f, -0.531742f, -1.235245f, 0.951477f, 1.563552f, -0.332472f, 0.162492f, 0.180716f, -0.393411f, -0.930864f, 1.156320f, -1.122157f, 0.890526f, 1.880019f, 0.566986f, 0.888455f, 0.447071f, -1.062096f, 0.955964f, 0.517731f, 0.762778f, -0.562887f, -0.109641f, -0.681085f, 1.101658f, 0.430666f, -1.072113f, 1.785365f, -0.746356f, 0.376191f, -0.750492f, -0.184694f, 0.167037f, 1.166581f, 0.085332f, 0.233133f, 0.198741f, -0.608167f, 0.048022f, -0.225773f, 0.083309f, 0.185214f, -1.130978f, 1.765325f, -0.770613f, -0.186208f, -0.288726f, -0.699556f, -0.572672f, 0.880350f, 0.255413f, -0.596450f, -0.170443f, -0.553519f, -0.165564f, 0.618848f, -0.483934f, -1.407514f, -0.263665f, -0.258711f, -0.599018f, 0.410595f, 0.660933f, 0.527636f, -0.028040f, 0.088662f, 1.374909f };
static const float mynet_layer_1_biases[1] = { -0.520737f };
static const float mynet_layer_1_weights[16] = { -0.649332f, 0.820797f, -1.516124f, 1.369534f, -1.672264f, -1.295192f, -1.641023f, -1.699292f, -0.820718f, 0.900653f, -0.951025f, -2.314511f, 1.437978f, -0.536600f, -0.475307f, -1.483885f };
static float mynet_buf1[16];
static float mynet_buf2[16];
static const EmlNetLayer mynet_layers[2] = { 
{ 16, 8, mynet_layer_0_weights, mynet_layer_0_biases, EmlNetActivationTanh }, 
{ 1, 16, mynet_layer_1_weights, mynet_layer_1_biases, EmlNetActivationIdentity } };
static EmlNet mynet = { 2, mynet_layers, mynet_buf1, mynet_buf2, 16 };

    int32_t
    mynet_predict(const float *features, int32_t n_features)
    {
        return eml_net_predict(&mynet, features, n_features);
    }
    

    int32_t
    mynet_regress(const float *features, int32_t n_features, float *out, int32_t out_length)
    {
        return eml_net_regress(&mynet, features, n_features, out, out_length);
    }
    

    float
    mynet_regress1(const float *features, int32_t n_features)
    {
        return eml_net_regress1(&mynet, features, n_features);
    }
    