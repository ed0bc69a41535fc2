import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler

import calgen
from calgen.errors import InputError

RANGES = {"a": (100.0, 900.0), "b": (-2.0, 3.0)}
X = np.random.default_rng(0).uniform(*np.array(list(RANGES.values())).T, (200, 2)).round(2)
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.mark.parametrize("activation", ["tanh", "logistic", "relu", "identity"])
def test_sklearn(activation):
    network = MLPRegressor(
        hidden_layer_sizes=(7, 5),
        activation=activation,
        solver="lbfgs",
        max_iter=50,
        random_state=0,
    )
    estimator = TransformedTargetRegressor(
        make_pipeline(StandardScaler(), network), transformer=MinMaxScaler()
    )
    estimator.fit(X, np.sqrt(X[:, 0]) * (3 + X[:, 1]))
    model = calgen.from_sklearn(estimator, RANGES, ["flow"], scales={"a": 0.01})
    np.testing.assert_allclose(model.predict(X)[:, 0], estimator.predict(X), rtol=1e-8)
    for kernel in ("auto", "direct"):
        outputs = calgen.predict(model, X, kernel=kernel).outputs[:, 0]
        assert np.abs(outputs - estimator.predict(X)).max() <= model.error_budget[0]


def test_an_unsupported_step_is_named():
    pipeline = make_pipeline(PolynomialFeatures(), MLPRegressor(max_iter=2)).fit(X, X[:, 0])
    with pytest.raises(InputError, match="PolynomialFeatures"):
        calgen.from_sklearn(pipeline, RANGES)


def dense_graph(activation):
    rng = np.random.default_rng(0)
    tensors = {
        "mean": [500, 0],
        "spread": [400, 2],
        "w1": rng.normal(size=(6, 2)),
        "b1": rng.normal(size=6),
    }
    tensors |= {"w2": rng.normal(size=(6, 2)), "b2": [5, -7]}
    nodes = [
        helper.make_node("Sub", ["x", "mean"], ["a"]),
        helper.make_node("Div", ["a", "spread"], ["b"]),
        helper.make_node("Gemm", ["b", "w1", "b1"], ["c"], transB=1),
        helper.make_node(activation, ["c"], ["d"]),
        helper.make_node("MatMul", ["d", "w2"], ["e"]),
        helper.make_node("Add", ["b2", "e"], ["y"]),
    ]
    ends = (
        [helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, [None, 2])] for name in "xy"
    )
    constants = [
        numpy_helper.from_array(np.array(value, float), name) for name, value in tensors.items()
    ]
    return helper.make_model(helper.make_graph(nodes, "dense", *ends, constants))


def test_onnx(cli):
    flags = ["--range", "a=100:900", "--range", "b=-2:3"]
    onnx.save(dense_graph("Sigmoid"), "net.onnx")
    cli("import", "net.onnx", *flags, "--output", "p,q")
    expected = ReferenceEvaluator(dense_graph("Sigmoid")).run(None, {"x": X})[0]
    np.testing.assert_allclose(calgen.Model.load("model.json").predict(X), expected, rtol=1e-9)
    assert set(cli("generate", "model.json", "--json").json["error_max"]) == {"p", "q"}
    assert "one range for each" in cli("import", "net.onnx", *flags[:2], expect=2).err
    onnx.save(dense_graph("Softplus"), "net.onnx")
    assert "Softplus" in cli("import", "net.onnx", *flags, expect=2).err
