import pytest

from tests.model.comparison import check_seed
from tests.model.test_model import SEEDS
from tests.ray.conftest import cluster, ray_environment  # noqa: F401

pytestmark = [pytest.mark.ray, pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("cluster")]


@pytest.mark.parametrize("seed", range(SEEDS // 5))
def test_ray_agrees_with_the_model(seed, folder):
    check_seed(seed, folder, engine="ray")
