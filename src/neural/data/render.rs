//! A ray tracer for one stack of cubes on a grey floor, in the look of CLEVR.
//!
//! The stack is a single box, so a ray costs one slab test and its shadow another. Only the pixels
//! near the stack and its shadow are traced; the rest are copied from a picture of the empty floor.

use std::array::from_fn;
use std::ops::Range;

type Vector = [f32; 3];

/// The edge of CLEVR's large cube.
const EDGE: f32 = 1.4;

/// CLEVR's bearing, but further back and lower, so that every stack is in view and every cube has
/// its face showing.
const EYE: Vector = [33.0, -28.5, 23.0];
const CENTRE: Vector = [0.0, 0.0, 6.7];
/// The tangent of half the field of view.
const FIELD: f32 = 0.192;

/// Towards the light that casts the shadow, and towards one that does not.
const KEY: Vector = [0.16, -0.42, 0.893];
const FILL: Vector = [0.9, -0.1, 0.42];
/// How far from the stack and its sharp shadow the floor is darkened.
const PENUMBRA: f32 = 0.8;

/// A stack: where it stands, and its cubes' colours from the ground up.
pub(super) struct Scene {
    pub place: [f32; 2],
    pub colours: Vec<[u8; 3]>,
}

impl Scene {
    pub const TALLEST: usize = 10;
    /// How far from the origin a stack may stand, on each axis.
    pub const REACH: f32 = 3.0;

    fn height(&self) -> f32 {
        EDGE * self.colours.len() as f32
    }

    /// The corners of the stack, grown sideways by `margin`.
    fn corners(&self, margin: f32) -> [Vector; 8] {
        let side = |corner: usize, axis: usize| {
            self.place[axis] + (EDGE / 2.0 + margin) * [-1.0, 1.0][corner >> axis & 1]
        };
        from_fn(|corner| {
            [
                side(corner, 0),
                side(corner, 1),
                self.height() * (corner >> 2) as f32,
            ]
        })
    }

    /// How far along a line it enters the stack and leaves it, and the axis of the face that it
    /// enters by. It misses if it leaves first.
    fn slabs(&self, from: Vector, inverse: Vector) -> (f32, f32, usize) {
        let [x, y] = self.place;
        let (low, high) = (
            [x - EDGE / 2.0, y - EDGE / 2.0, 0.0],
            [x + EDGE / 2.0, y + EDGE / 2.0, self.height()],
        );
        let mut enter = f32::MIN;
        let mut leave = f32::MAX;
        let mut face = 0;
        for axis in 0..3 {
            let [a, b] = [low, high].map(|end| (end[axis] - from[axis]) * inverse[axis]);
            let (near, far) = if a < b { (a, b) } else { (b, a) };
            if near > enter {
                (enter, face) = (near, axis);
            }
            if far < leave {
                leave = far;
            }
        }
        (enter, leave, face)
    }

    /// The light, in linear units, that comes back along a ray.
    fn trace(&self, ray: &Ray) -> Vector {
        let (enter, leave, face) = self.slabs(EYE, ray.inverse);
        if enter < leave {
            return self.cube(
                from_fn(|axis| EYE[axis] + enter * ray.direction[axis]),
                face,
            );
        }
        let (enter, leave, _) = self.slabs(ray.floor, KEY.map(f32::recip));
        // How much of the way to the light is inside the stack stands in for how much of the light
        // is hidden.
        let shadow = smooth((leave - enter.max(0.0)) / (0.8 + 0.1 * enter.clamp(0.0, 12.0)) + 0.4)
            * smooth(4.0 * leave);
        let gap =
            [0, 1].map(|axis| ((ray.floor[axis] - self.place[axis]).abs() - EDGE / 2.0).max(0.0));
        let open = smooth((gap[0] * gap[0] + gap[1] * gap[1]).sqrt() / PENUMBRA);
        [ray.grey * (1.0 - 0.5 * shadow) * (0.65 + 0.35 * open); 3]
    }

    fn cube(&self, point: Vector, face: usize) -> Vector {
        let level = ((point[2] / EDGE) as usize).min(self.colours.len() - 1);
        let middle = [self.place[0], self.place[1], (level as f32 + 0.5) * EDGE];
        // The edges are bevelled, which tells two cubes of one colour apart.
        let normal = unit(from_fn(|axis| {
            let offset = (point[axis] - middle[axis]) / (EDGE / 2.0);
            if axis == face {
                offset
            } else {
                offset.signum() * smooth((offset.abs() - 0.82) / 0.18)
            }
        }));
        let light = 0.22 + 0.75 * dot(normal, KEY).max(0.0) + 0.55 * dot(normal, FILL).max(0.0);
        self.colours[level].map(|channel| light * (0.01 + (f32::from(channel) / 255.0).powi(2)))
    }
}

/// A ray from the eye, with what it meets when there is no stack.
struct Ray {
    direction: Vector,
    inverse: Vector,
    floor: Vector,
    grey: f32,
}

pub(super) struct Camera {
    side: usize,
    /// Right, down and forward.
    axes: [Vector; 3],
    /// Several for each pixel.
    rays: Vec<Vec<Ray>>,
    empty: Vec<u8>,
}

impl Camera {
    pub fn new(side: usize) -> Self {
        let forward = unit(from_fn(|axis| CENTRE[axis] - EYE[axis]));
        let right = unit(cross(forward, [0.0, 0.0, 1.0]));
        let down = cross(forward, right);

        // A pixel averages `fine` × `fine` rays, which smooths the edges at any size.
        let fine = 192usize.div_ceil(side).max(2);
        let ray = |x: usize, y: usize| {
            let [x, y] =
                [x, y].map(|at| FIELD * ((2 * at + 1) as f32 / (side * fine) as f32 - 1.0));
            let direction = unit(from_fn(|axis| {
                forward[axis] + x * right[axis] + y * down[axis]
            }));
            let floor: Vector = from_fn(|axis| EYE[axis] - EYE[2] / direction[2] * direction[axis]);
            let grey = 0.14 + 0.13 / (1.0 + dot(floor, floor) / 900.0);
            Ray {
                direction,
                inverse: direction.map(f32::recip),
                floor,
                grey,
            }
        };
        let pixel = |at: usize| {
            (0..fine * fine)
                .map(|part| {
                    ray(
                        at % side * fine + part % fine,
                        at / side * fine + part / fine,
                    )
                })
                .collect()
        };

        let rays: Vec<Vec<Ray>> = (0..side * side).map(pixel).collect();
        let empty = rays
            .iter()
            .flat_map(|rays| expose(rays, |ray| [ray.grey; 3]))
            .collect();
        Self {
            side,
            axes: [right, down, forward],
            rays,
            empty,
        }
    }

    /// The picture's bytes, by row, column and channel.
    pub fn render(&self, scene: &Scene) -> Vec<u8> {
        let cast = |[x, y, z]: Vector| [x - z * KEY[0] / KEY[2], y - z * KEY[1] / KEY[2], 0.0];
        let shadow = scene.corners(PENUMBRA).map(cast);
        let mut pixels = self.empty.clone();
        for points in [scene.corners(0.0), shadow] {
            let [columns, rows] = self.window(points);
            for at in rows.flat_map(|y| columns.clone().map(move |x| y * self.side + x)) {
                pixels[3 * at..][..3]
                    .copy_from_slice(&expose(&self.rays[at], |ray| scene.trace(ray)));
            }
        }
        pixels
    }

    /// Where a point is seen, from 0 to 1 across and down.
    fn project(&self, point: Vector) -> [f32; 2] {
        let [x, y, depth] = self
            .axes
            .map(|direction| dot(direction, from_fn(|axis| point[axis] - EYE[axis])));
        [x, y].map(|at| (at / (depth * FIELD) + 1.0) / 2.0)
    }

    /// The columns and rows that cover the points.
    fn window(&self, points: [Vector; 8]) -> [Range<usize>; 2] {
        [0, 1].map(|axis| {
            let seen = points.map(|point| self.project(point)[axis] * self.side as f32);
            let (low, high) = (
                seen.into_iter().fold(f32::MAX, f32::min),
                seen.into_iter().fold(0.0, f32::max),
            );
            low as usize..(high as usize + 1).min(self.side)
        })
    }
}

/// The mean light of a pixel's rays, with a gamma of 2.
fn expose(rays: &[Ray], light: impl Fn(&Ray) -> Vector) -> [u8; 3] {
    let total = rays
        .iter()
        .map(light)
        .fold([0.0; 3], |total, light| from_fn(|at| total[at] + light[at]));
    total.map(|total: f32| (255.0 * (total / rays.len() as f32).sqrt() + 0.5) as u8)
}

fn smooth(x: f32) -> f32 {
    let x = x.clamp(0.0, 1.0);
    x * x * (3.0 - 2.0 * x)
}

fn dot(a: Vector, b: Vector) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn cross(a: Vector, b: Vector) -> Vector {
    from_fn(|axis| a[(axis + 1) % 3] * b[(axis + 2) % 3] - a[(axis + 2) % 3] * b[(axis + 1) % 3])
}

fn unit(a: Vector) -> Vector {
    let scale = dot(a, a).sqrt().recip();
    a.map(|part| part * scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extremes() -> impl Iterator<Item = Scene> {
        (0..8).map(|at| Scene {
            place: [at & 1, at >> 1 & 1].map(|end| [-Scene::REACH, Scene::REACH][end]),
            colours: vec![[200, 30, 30]; [1, Scene::TALLEST][at >> 2]],
        })
    }

    #[test]
    fn every_stack_is_fully_in_view() {
        let camera = Camera::new(28);
        for seen in extremes()
            .flat_map(|scene| scene.corners(0.0))
            .flat_map(|corner| camera.project(corner))
        {
            assert!((0.01..0.99).contains(&seen), "{seen}");
        }
    }

    #[test]
    fn the_windows_leave_nothing_out() {
        let camera = Camera::new(64);
        for scene in extremes() {
            let whole = camera
                .rays
                .iter()
                .flat_map(|rays| expose(rays, |ray| scene.trace(ray)));
            assert!(
                whole
                    .zip(camera.render(&scene))
                    .all(|(whole, quick)| whole.abs_diff(quick) <= 1)
            );
        }
    }
}
