"""GPyTorch's exact likelihood by Cholesky at 8192 points, with its backward pass."""

import gpytorch
import torch


class Model(gpytorch.models.ExactGP):
    def __init__(self, x, y):
        super().__init__(x, y, gpytorch.likelihoods.GaussianLikelihood())
        self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())

    def forward(self, x):
        return gpytorch.distributions.MultivariateNormal(x.new_zeros(len(x)), self.kernel(x))


def program(device, size=8192):
    x = torch.randn(size, 4, device=device)
    model = Model(x, y := x.sum(-1).sin()).to(device)
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)

    def step():
        with gpytorch.settings.max_cholesky_size(size + 1):
            loss = -likelihood(model(x), y)
        return [loss.detach(), torch.cat([each.ravel() for each in torch.autograd.grad(loss, [*model.parameters()])])]

    return step
