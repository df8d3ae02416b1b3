import sys

import pytest
import torch

from faultgraph.models.ops import allocation, knn_legendre

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="large outputs are pooled on Linux only")
LIKE = torch.empty(0)


@pytest.fixture(autouse=True)
def no_spare_blocks():
    allocation._spare_blocks.clear()


@pytest.mark.parametrize("floats", [3 << 20, 9 << 20])
def test_a_block_is_reused_only_after_its_last_view_is_gone(floats):
    first = allocation.empty(LIKE, floats)
    address, view = first.data_ptr(), first[5:7].fill_(3)
    del first
    second = allocation.empty(LIKE, floats).zero_()
    assert second.data_ptr() != address
    assert view.tolist() == [3, 3]
    del view
    assert allocation.empty(LIKE, floats).data_ptr() == address


def test_few_blocks_are_kept():
    tensors = [allocation.empty(LIKE, 3 << 20) for _ in range(6)]
    tensors.clear()
    assert len(allocation._spare_blocks) == 3


def test_a_pooled_result_is_an_ordinary_tensor():
    x = torch.randn(64, 10, 1024, requires_grad=True)
    basis, _ = knn_legendre(x, order=3)
    torch.testing.assert_close(basis[:2], knn_legendre(x[:2], order=3)[0], rtol=0, atol=0)
    basis.mul_(2)[:, :, 0].sum().backward()
    assert (x.grad == 2).all()


def test_a_loop_gets_the_same_block_each_time():
    tensors = [allocation.empty(LIKE, 3 << 20) for _ in range(3)]
    tensors.clear()
    assert len({allocation.empty(LIKE, 3 << 20).data_ptr() for _ in range(4)}) == 1
