from .circuits.aer import Aer as Aer
from .circuits.sequence import to_circuit as to_circuit
from .circuits.trotter import Trotter as Trotter
from .reservoirs.couplings import random_couplings as random_couplings
from .reservoirs.couplings import uniform_couplings as uniform_couplings
from .reservoirs.exact import Exact as Exact
from .reservoirs.model import Reservoir as Reservoir
from .reservoirs.operators import Operator as Operator
from .reservoirs.operators import lowering as lowering
from .reservoirs.operators import number as number
from .reservoirs.operators import projector as projector
from .reservoirs.operators import raising as raising
from .reservoirs.resources import TooLargeError as TooLargeError
from .reservoirs.simulation import Run as Run
from .reservoirs.simulation import simulate as simulate
from .reservoirs.state import State as State
from .tasks.ensemble import Ensemble as Ensemble
from .tasks.memory import memory_capacity as memory_capacity
from .tasks.plots import plot_memory as plot_memory
from .tasks.storage import load_results as load_results
from .tasks.storage import save_results as save_results

__version__: str
