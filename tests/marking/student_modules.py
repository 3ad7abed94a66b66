"""Attention modules in the styles that people write. `bug` puts one mistake into the sums."""

import math

import torch
from torch import nn


def attend(q, k, v, causal=False, bug=None):
    """[batch, head, token, dim]"""
    heads, tokens, d_k = q.shape[-3:]
    scores = k @ q.mT if bug == "scores-transposed" else q @ k.mT
    divisors = {
        "scale-missing": 1,
        "scale-d-model": math.sqrt(heads * d_k),
        "scale-no-root": d_k,
        "scale-inverted": d_k**-0.5,
        "scale-heads": math.sqrt(heads),
    }
    scores = scores / divisors.get(bug, math.sqrt(d_k))
    future = torch.ones(tokens, tokens, dtype=torch.bool).triu(1)
    if causal and bug not in ("mask-missing", "mask-after-softmax"):
        hidden = ~future if bug == "mask-inverted" else future
        scores = scores.masked_fill(hidden, 1e-9 if bug == "mask-zero" else -math.inf)
    axis = {"softmax-wrong-axis": -2, "softmax-across-heads": -3, "batch": 0}.get(bug, -1)
    weights = scores if bug == "softmax-missing" else scores.softmax(axis)
    if bug == "mask-after-softmax":
        weights = weights.masked_fill(future, 0)
    return (weights.mT if bug == "weights-transposed" else weights) @ v


def split(x, heads, bug=None):
    *lead, tokens, _width = x.shape
    if bug == "heads-split-no-transpose":
        return x.reshape(*lead, heads, tokens, -1)
    return x.reshape(*lead, tokens, heads, -1).transpose(-3, -2)


def merge(x, bug=None):
    *lead, _heads, tokens, _width = x.shape
    return (x if bug == "heads-merge-no-transpose" else x.transpose(-3, -2)).reshape(
        *lead, tokens, -1
    )


class Base(nn.Module):
    def __init__(self, bug=None, causal=False):
        super().__init__()
        self.bug, self.is_masked, self.n = bug, causal, 3
        self.drop = nn.Dropout(0.5)
        self.build(12)

    def mix(self, q, k, v):
        q, k, v = (split(each, self.n, self.bug) for each in (q, k, v))
        return self.drop(merge(attend(q, k, v, self.is_masked, self.bug), self.bug))


class Separate(Base):
    def build(self, d):
        self.out, self.key, self.value, self.query = (nn.Linear(d, d) for _ in range(4))
        for each in self.parameters():
            nn.init.normal_(each, std=1e-4)

    def forward(self, x):
        result = self.out(self.mix(self.query(x), self.key(x), self.value(x)))
        self.last = result  # not a leaf, so the module cannot be deep-copied
        return result, None


class Nameless(Base):
    def build(self, d):
        self.linears = nn.ModuleList(nn.Linear(d, d, bias=False) for _ in range(4))

    def forward(self, a, b, c):
        o, q, k, v = self.linears
        return o(self.mix(q(a), k(b), v(c)))


class Fused(Base):
    def build(self, d):
        self.c_attn, self.c_proj = nn.Linear(d, 3 * d), nn.Linear(d, d)

    def forward(self, x):
        return self.c_proj(self.mix(*self.c_attn(x).chunk(3, -1)))


class FusedByHead(Base):
    def build(self, d):
        self.qkv_proj, self.o_proj = nn.Linear(d, 3 * d), nn.Linear(d, d)

    def forward(self, x):
        q, k, v = (merge(each) for each in split(self.qkv_proj(x), self.n).chunk(3, -1))
        return self.o_proj(self.mix(q, k, v))


class KeysWithValues(Base):
    def build(self, d):
        self.to_q, self.to_kv = nn.Linear(d, 15, bias=False), nn.Linear(d, 30, bias=False)
        self.to_out = nn.Sequential(nn.Linear(15, 10), nn.Dropout(0.1))

    def forward(self, x, context=None):
        return self.to_out(self.mix(self.to_q(x), *self.to_kv(x).chunk(2, -1)))


class Bare(Base):
    """With no output projection."""

    def build(self, d):
        self.W_query, self.W_key, self.W_value = (nn.Parameter(torch.rand(d, d)) for _ in range(3))

    def forward(self, x):
        return self.mix(x @ self.W_query, x @ self.W_key, x @ self.W_value)


class BareByHead(Base):
    def build(self, d):
        self.W_Q, self.W_K, self.W_V = (nn.Parameter(torch.rand(3, d, 4)) for _ in range(3))
        self.W_O, self.b_Q = nn.Parameter(torch.rand(3, 4, d)), nn.Parameter(torch.rand(3, 4))

    def forward(self, x):
        q, k, v = (merge(x[:, None] @ w) for w in (self.W_Q, self.W_K, self.W_V))
        return self.mix(q + self.b_Q.flatten(), k, v) @ self.W_O.flatten(0, 1)


STYLES = [Separate, Nameless, Fused, FusedByHead, KeysWithValues, Bare, BareByHead]


class Head(nn.Module):
    def __init__(self, d, size, context, by_model):
        super().__init__()
        self.key, self.query, self.value = (nn.Linear(d, size, bias=False) for _ in range(3))
        self.register_buffer("tril", torch.ones(context, context).tril())
        self.divisor = math.sqrt(d if by_model else size)

    def forward(self, x):
        n = x.shape[1]
        scores = self.query(x) @ self.key(x).mT / self.divisor
        return scores.masked_fill(self.tril[:n, :n] == 0, -math.inf).softmax(-1) @ self.value(x)


class HeadByHead(nn.Module):
    def __init__(self, context=8, by_model=False, container=nn.ModuleList):
        super().__init__()
        self.heads = container([Head(12, 3, context, by_model) for _ in range(4)])
        self.proj = nn.Linear(12, 12)

    def forward(self, x):
        return self.proj(torch.cat([head(x) for head in self.heads], -1))


class TakesMask(nn.Module):
    def __init__(self, apply_mask, divisor=2.0):
        super().__init__()
        self.w_q, self.w_k, self.w_v, self.w_o = (nn.Linear(8, 8) for _ in range(4))
        self.apply_mask, self.divisor = apply_mask, divisor

    def forward(self, q, k, v, mask):
        q, k, v = split(self.w_q(q), 2), split(self.w_k(k), 2), split(self.w_v(v), 2)
        scores = q @ k.mT / self.divisor
        if mask is not None:
            scores = self.apply_mask(scores, mask)
        return self.w_o(merge(scores.softmax(-1) @ v))
