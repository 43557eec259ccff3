"""Pyomo models without any fairness block, each using something else of the language."""

import pyomo.environ as pyo
from pyomo import dae, network

MODELS = []


def model(build):
    def made():
        m = pyo.ConcreteModel()
        m.x, m.y, m.z = (pyo.Var(initialize=value) for value in (0.5, 1.5, 1.0))
        build(m)
        return m

    made.__name__ = build.__name__
    MODELS.append(made)
    return made


@model
def banana(m):
    m.cost = pyo.Objective(expr=(1 - m.x) ** 2 + 100 * (m.y - m.x**2) ** 2)


@model
def diet(m):
    m.x.domain = m.y.domain = m.z.domain = pyo.NonNegativeReals
    m.cost = pyo.Objective(expr=2 * m.x + 3.5 * m.y + 8 * m.z)
    m.protein = pyo.Constraint(expr=4 * m.x + 8 * m.y + 7 * m.z >= 10)
    m.fat = pyo.Constraint(expr=(1, m.x + 5 * m.y + 9 * m.z, 4))


@model
def largest_box(m):
    m.x.bounds = m.y.bounds = m.z.bounds = (0.01, 1.2)
    m.volume = pyo.Objective(expr=m.x * m.y * m.z, sense=pyo.maximize)
    m.surface = pyo.Constraint(expr=2 * m.x * m.y + m.y * m.z + m.x * m.z == 4.5)


@model
def entropy(m):
    m.p = pyo.Var(range(1, 7), bounds=(1e-9, 1), initialize=1 / 6)
    m.entropy = pyo.Objective(expr=-sum(p * pyo.log(p) for p in m.p.values()), sense=pyo.maximize)
    m.total = pyo.Constraint(expr=sum(m.p.values()) == 1)
    m.mean = pyo.Constraint(expr=sum(k * p for k, p in m.p.items()) == 4.5)


@model
def equations_alone(m):
    m.circle = pyo.Constraint(expr=m.x**2 + m.y**2 == 4)
    m.curve = pyo.Constraint(expr=m.y == pyo.exp(m.x))


@model
def every_function(m):
    m.x.bounds = (0.1, 0.9)
    waves = pyo.sin(m.x) + pyo.cos(m.x) + pyo.tan(m.x) + pyo.asin(m.x) + pyo.acos(m.x / 2) + pyo.atan(m.x)
    hyperbolic = pyo.sinh(m.x) + pyo.cosh(m.x) + pyo.tanh(m.x) + pyo.asinh(m.x) + pyo.acosh(2 + m.x) + pyo.atanh(m.x)
    m.cost = pyo.Objective(expr=(waves + hyperbolic - 9) ** 2 + (m.y - pyo.log10(m.x) - pyo.sqrt(m.x)) ** 2)


@model
def powers(m):
    m.x.bounds = m.y.bounds = (0.1, 3)
    m.cost = pyo.Objective(expr=m.x**m.x + 2**-m.y + m.y**1.5 / 9 + 1 / m.y)


@model
def parameters(m):
    m.a, m.power = pyo.Param(initialize=2.0, mutable=True), pyo.Param(initialize=4, mutable=True)
    m.x.setub(m.a / 4)
    m.cost = pyo.Objective(expr=(m.x - m.a) ** m.power + (m.y - pyo.exp(m.a)) ** 2)
    m.cap = pyo.Constraint(expr=m.a * m.y <= m.a**3)


@model
def blocks(m):
    m.part = pyo.Block(range(3))
    for k, part in m.part.items():
        part.v = pyo.Var(initialize=1)
        part.above = pyo.Constraint(expr=part.v >= k + m.x + 2)
    m.part[2].deactivate()
    m.cost = pyo.Objective(expr=m.part[0].v ** 2 + m.part[1].v ** 2 + (m.x - 1) ** 2)


@model
def shared_expressions(m):
    m.radius = pyo.Expression(expr=pyo.sqrt(m.x**2 + m.y**2))
    m.cost = pyo.Objective(expr=(m.radius - 2) ** 2 + m.x / m.radius + (m.y - 1) ** 2)
    m.ring = pyo.Constraint(expr=pyo.inequality(0.5, m.radius, 1.5))


@model
def ports(m):
    m.out, m.into = network.Port(initialize={"flow": m.x}), network.Port(initialize={"flow": m.y})
    m.pipe = network.Arc(source=m.out, destination=m.into)
    m.cost = pyo.Objective(expr=(m.x - 1) ** 2 + (m.y - 3) ** 4)
    pyo.TransformationFactory("network.expand_arcs").apply_to(m)


def control(m):
    m.t = dae.ContinuousSet(bounds=(0, 1))
    m.state, m.push = pyo.Var(m.t, initialize=1), pyo.Var(m.t, bounds=(-0.5, 1), initialize=0)
    m.rate = dae.DerivativeVar(m.state)
    m.motion = pyo.Constraint(m.t, rule=lambda m, t: m.rate[t] == m.push[t] - m.state[t] ** 3)
    m.state[0].fix(1)
    m.cost = pyo.Objective(expr=0)


@model
def finite_differences(m):
    control(m)
    pyo.TransformationFactory("dae.finite_difference").apply_to(m, nfe=20)
    m.cost.expr = sum(m.state[t] ** 2 + m.push[t] ** 2 for t in m.t)


@model
def collocation(m):
    control(m)
    pyo.TransformationFactory("dae.collocation").apply_to(m, nfe=5, ncp=3)
    m.cost.expr = 9 * m.state[1] ** 2 + sum(m.push[t] ** 2 for t in m.t)


@model
def choice_on_a_range(m):
    near = pyo.inequality(-1, m.x - 3, 1)
    m.cost = pyo.Objective(expr=pyo.Expr_if(near, (m.x - 3) ** 2 / 2, abs(m.x - 3) - 0.5) + (m.x - 2) ** 2 / 4)


@model
def choice_on_one_side(m):
    m.cost = pyo.Objective(expr=pyo.Expr_if(m.y > 2, (m.y - 2) ** 2, 0) - m.y + (m.x - m.y) ** 2)


@model
def deeply_nested(m):
    state = m.x
    for _ in range(3000):
        state = pyo.asinh(state) + m.y / 3000
    m.cost = pyo.Objective(expr=(state - 0.3) ** 2 + 0.1 * m.x**2 + 0.1 * m.y**2)


@model
def constraints_of_fixed_variables(m):
    m.y.fix(2), m.z.fix(0.5)
    m.linear, m.curved = pyo.Constraint(expr=m.y + 2 * m.z <= 4), pyo.Constraint(expr=pyo.exp(m.y * m.z) <= 3)
    m.product = pyo.Constraint(expr=m.y * m.z >= 0.5)
    m.cost = pyo.Objective(expr=(m.x - pyo.log(m.y)) ** 2)


@model
def portfolio(m):
    m.share = pyo.Var(range(30), bounds=(0, 0.2), initialize=0)
    risk = sum(0.8 ** abs(i - j) * m.share[i] * m.share[j] for i in m.share for j in m.share)
    m.gain = pyo.Objective(expr=sum((k % 7) / 50 * each for k, each in m.share.items()) - risk, sense=pyo.maximize)
    m.budget = pyo.Constraint(expr=sum(m.share.values()) == 1)


@model
def curve_fit(m):
    points = [(t, 2.5 * 0.7**t + 0.1 * (-1) ** t) for t in range(12)]
    m.cost = pyo.Objective(expr=sum((m.y * pyo.exp(-m.x * t) - value) ** 2 for t, value in points))


@model
def hanging_chain(m):
    m.across, m.height = pyo.Var(range(11), initialize=lambda _, k: k / 10), pyo.Var(range(11), initialize=-0.1)
    for end in (0, 10):
        m.across[end].fix(), m.height[end].fix(0)
    lengths = [(m.across[k + 1] - m.across[k]) ** 2 + (m.height[k + 1] - m.height[k]) ** 2 for k in range(10)]
    m.link = pyo.Constraint(range(10), rule=lambda _, k: lengths[k] <= 0.15**2)
    m.energy = pyo.Objective(expr=sum(m.height.values()))


@model
def references(m):
    m.grid = pyo.Var(range(2), range(3), initialize=1)
    m.top = pyo.Reference(m.grid[0, :])
    m.level = pyo.ConstraintList()
    m.level.add(sum(m.top.values()) == 1)
    m.cost = pyo.Objective(expr=sum((each - i - j) ** 2 for (i, j), each in m.grid.items()))
